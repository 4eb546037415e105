CREATE TABLE "../<script>alert(1)</script>" (
    "Name" text, "NAME" text, name text, "index" text, "index.html" text, "index.md" text,
    ".." text, "a""b'c`$(touch x)`!" text, "{{ 7 * 7 }}" text, "__proto__" text, "\N" text,
    "名前" text, "order" int, "</title><img src=x onerror=alert(1)>" text,
    PRIMARY KEY ("a""b'c`$(touch x)`!", "order")
);
COMMENT ON TABLE "../<script>alert(1)</script>" IS '</div><script>alert(1)</script> {{ 6 * 7 }} {% raw %}

```
--8<-- "mkdocs.yml"
```
[link](javascript:alert(1)) https://example.org/"onmouseover="alert(1)';

CREATE VIEW "Copy" AS SELECT *, '</pre><script>alert(1)</script>' AS constant
FROM "../<script>alert(1)</script>";
CREATE VIEW copy AS SELECT * FROM "Copy";
CREATE VIEW guessed AS SELECT whose FROM somewhere, elsewhere;
