CREATE TABLE "../a b" (
    "Name" text, "NAME" text, name text, "index" text, "index.html" text, "index.md" text,
    ".." text, "name." text, ".git" text, con text, "__proto__" text, "名前" text, "order" int
);
CREATE VIEW "Copy" AS SELECT * FROM "../a b";
CREATE VIEW copy AS SELECT * FROM "Copy";
CREATE VIEW guessed AS SELECT whose FROM somewhere, elsewhere;
