CREATE TABLE a.t (x int);
CREATE TABLE b.t (x int);
