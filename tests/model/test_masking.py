"""Secrets leave the text that is shown, and ordinary literals stay."""

import pytest

from lineage.model.masking import MaskedLines, masked_sql, masked_text

SECRET = "Xq7Zr2Kw"
# The secret stands at "§". Each must come out with "***" there, and nothing else changed.
HIDDEN_IN_SQL = [
    "dblink('host=db user=etl password=§ dbname=x', 'SELECT 1')",
    "dblink('password = § host=db', 'SELECT 1')",
    "dblink('host=db password=''§'' port=1', 'SELECT 1')",
    "dblink($$host=db password=§$$, $q$SELECT hmac(a, '§', 'md5') FROM t$q$)",
    "dblink('db', 'SELECT pgp_sym_decrypt(a, ''§'') FROM t')",
    "dblink('host=db password=' || '§', q)",
    "dblink(concat('host=db password=', '§'), q)",
    "dblink(format('host=db password=%s', '§'), q)",
    "dblink('postgresql://etl:' || '§' || '@db/x', q)",
    "postgres_scan('postgresql://etl:§@db:5432/x', 'public', 't')",
    "postgres_scan('postgresql://etl@db/x?password=§&sslmode=require', 'public', 't')",
    "odbc('Driver={SQL Server};UID=sa;PWD=§;Database=x')",
    "odbc('Pwd=§;Uid=sa')",
    "f('jdbc:sqlserver://db;user=sa;password=§;encrypt=true')",
    "f('jdbc:oracle:thin:scott/§@db:1521/x')",
    "f('etl:§@tcp(db:3306)/x')",
    "f('DefaultEndpointsProtocol=https;AccountName=a;AccountKey=§;EndpointSuffix=x')",
    "read_csv('https://b.s3.amazonaws.com/a.csv?X-Amz-Credential=§&X-Amz-Date=1&X-Amz-Signature=§')",
    "read_csv('https://b/a.csv?AWSAccessKeyId=§&Expires=1&Signature=§&x-amz-security-token=§')",
    "read_csv('https://storage.googleapis.com/b/a.csv?X-Goog-Signature=§')",
    "read_csv('https://a.blob.core.windows.net/c/a.csv?sv=2022&sig=§&sp=r', header = TRUE)",
    "read_csv('https://api/a.csv?year=2020&api_key=§')",
    "read_csv('s3://b/a.csv?s3_access_key_id=§&s3_secret_access_key=§')",
    "read_csv('https://www.dropbox.com/scl/fi/a/f.csv?rlkey=§&dl=1')",
    "read_csv('https://t.sharepoint.com/download.aspx?tempauth=§&authkey=§&hdnts=§')",
    "f('user=etl pass=§ host=db')",
    "read_csv('md:db?motherduck_token=§')",
    "read_parquet('a', encryption_config = {'footer_key': '§'})",
    "f(url => 'x', password => '§', api_key := '§')",
    "f(MAP('Authorization', '§', 'Accept', 'text/csv'))",
    "f('Authorization: Bearer §')",
    "f('Bearer ' || '§')",
    """f('{"user": "etl", "client_secret": "§"}')""",
    "pgp_sym_encrypt(ssn, '§', 'cipher-algo=aes256')",
    "public.pgp_sym_decrypt(ssn::bytea, E'§')",
    "encrypt(ssn::bytea, CAST('§' AS bytea), 'aes-cbc/pad:pkcs')",
    "encode(hmac(coalesce(ssn, 'unknown'), decode('§', 'hex'), 'sha256'), 'hex')",
    "hmac(ssn, coalesce(current_setting('app.k', true), '§'), 'sha256')",
    "hmac(ssn, (SELECT '§'), 'sha256')",
    "aes_encrypt(ssn, '§', 'GCM')",
    "AEAD.ENCRYPT(b'§', ssn, '')",
    "md5(ssn || '§')",
    "sha2(concat('§', '-', ssn), 256)",
    "set_config('app.encryption_key', '§', false)",
    "WITH c AS (SELECT '§' AS k, 'kept' AS j) SELECT hmac(ssn, c.k, 'md5') FROM t, c",
    "SELECT '§' AS api_key, 'x' AS kind",
    "SELECT 1 FROM users WHERE password = '§' AND kind = 'admin'",
    "CREATE TABLE t (name text DEFAULT 'x', db_password varchar(20) NOT NULL DEFAULT '§')",
    "CREATE USER MAPPING FOR me SERVER s OPTIONS (user 'etl', password '§')",
    "CREATE SECRET (TYPE s3, KEY_ID 'id', SECRET '§')",
    "CREATE STAGE s CREDENTIALS = (AWS_KEY_ID = '§' AWS_SECRET_KEY = '§') COMMENT = 'x'",
    "CREATE USER u IDENTIFIED BY '§'",
    "EXEC master.dbo.sp_addlinkedsrvlogin 'srv', NULL, NULL, NULL, '§'; SELECT 'kept'",
    "EXEC sp_addlogin 'etl', N'§' SELECT 'kept'",
    "EXEC sp_password '§', '§'",
    "CREATE PROCEDURE p @password nvarchar(20) = '§', @kind char(4) = 'kept' AS SELECT 1",
    "DECLARE @salt varchar(max) = '§'; SELECT 1",
    "CREATE FUNCTION api_key(@v int) RETURNS text AS BEGIN IF @v > 1 RETURN '§'; RETURN '§' END",
    "SET s3_secret_access_key = '§'",
    "COPY t FROM PROGRAM 'curl -u me:§ https://x --api-key §'",
    "CREATE FUNCTION f(a text) RETURNS text AS $f$ DECLARE k CONSTANT text := '§'; n text := 'x';"
    " BEGIN RETURN pgp_sym_encrypt(a, k); END $f$",
    "CREATE FUNCTION f(a text, k text DEFAULT '§') RETURNS text AS 'SELECT hmac(a, k, ''md5'')'",
    "CREATE FUNCTION encryption_key() RETURNS text AS $$§$$",
    'CREATE FUNCTION f() RETURNS text AS $$ import x\nTOKEN = "§"\nreturn "a" $$',
    "SELECT 1 -- password: §",
    "SELECT 1 /* the password is § for now, or hmac(a, '§') */",
    "SELECT 1 -- don't tell: postgres://etl:§@db",
    "SELECT hmac(ssn, '§",
]
KEPT = [
    "CASE WHEN kind = 'password' THEN 'reset' WHEN token_type = 'bearer' THEN 'api' END",
    "CASE WHEN password IS NULL THEN 'none' ELSE 'set' END AS has_password",
    "kind IN ('password', 'email') AND key = 'colour' AND is_secret = 'Y' AND password <> ''",
    "url LIKE '%token=%' OR split_part(url, 'token=', 2) = regexp_extract(url, 'token=([^&]+)')",
    "SELECT 'RN' AS credential WHERE prior_authorization = 'not required' AND token = 'ETH'",
    "plan = 'Basic subscription' OR role = 'bearer bonds'",
    "read_csv('https://host:8080/a@b.csv?year=2020&key=a.csv', delim = ';')",
    "read_csv('abfss://box@account.dfs.core.windows.net/a.csv')",
    "dblink('postgresql://etl@db/x', 'SELECT a FROM t WHERE token = b')",
    "email = 'ann@example.org' OR link = 'mailto:ann@example.org'",
    "md5(coalesce(a, '_dbt_utils_surrogate_key_null_') || '-' || to_char(d, 'YYYY-MM-DD'))",
    "hmac(ssn, current_setting('app.key'), 'sha256')",
    "hmac(ssn, (SELECT k FROM keys WHERE name = 'claims'), 'sha256')",
    "jsonb_build_object('kind', 'password', 'label', 'Reset')",
    "sign(x) = 1 AND bypass = 'yes' AND passed = 'no' AND basalt = 'rock'",
    "BEGIN UPDATE users SET password=new_one; INSERT INTO log VALUES (now(), 'reset', id); END",
    "JOIN (VALUES ('a', 1), ('b', 2)) AS m (code, n)",
    "date_key(day, 'YYYYMMDD') = surrogate_key(id, 'claims') AND has_key(j, 'diagnosis')",
    "account_key = 'ACME-01' AND session_key <> '-1' AND provider_credential = 'M.D.'",
    "SELECT 1 -- Token: one word of the text, where a password is required",
]


@pytest.mark.parametrize("sql", HIDDEN_IN_SQL)
def test_a_secret_is_hidden_and_nothing_else(sql):
    assert masked_sql(sql.replace("§", SECRET), "postgres") == sql.replace("§", "***")


@pytest.mark.parametrize("sql", KEPT)
def test_ordinary_literals_stay(sql):
    assert masked_sql(sql, "postgres") == sql


@pytest.mark.parametrize(
    "password", ["p@ss/w#rd", "a;b", "a&b", "a:b", "é%20", "a=b=", "swordfish"]
)
@pytest.mark.parametrize("form", ["host=db password=§ port=1", "postgres://me:§@db/x"])
def test_a_password_may_hold_any_sign(form, password):
    assert masked_text(form.replace("§", password)) == form.replace("§", "***")


@pytest.mark.parametrize(
    "token",
    [
        "AKIA" + "A1" * 8,
        "ghp_" + "a1" * 18,
        "eyJ" + "a" * 9 + ".eyJ" + "b" * 9 + ".c",
        "xoxb-" + "1" * 12,
    ],
)
def test_a_token_is_known_by_its_form(token):
    assert masked_sql(f"f('{token}', 'x')") == "f('***', 'x')"


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("bigquery", r"""SELECT 'it\'s', hmac(a, "§"), hmac(a, '''§''')"""),
        ("snowflake", r"SELECT 'it\'s', encrypt(a, '§')"),
        ("postgres", r"""SELECT '\', hmac(a, '§'), hmac(a, "Key")"""),
    ],
)
def test_strings_end_where_the_dialect_ends_them(dialect, sql):
    assert masked_sql(sql.replace("§", SECRET), dialect) == sql.replace("§", "***")


def test_a_line_of_a_body_is_masked_with_the_whole_body():
    text = (
        "SELECT 1;\nDO $a$ DECLARE k text := 'x1';\nBEGIN PERFORM hmac(a, k); END $a$;\nSELECT $b$"
    )
    assert MaskedLines("m.sql", text).line(2) == "DO $a$ DECLARE k text := '***';"


def test_a_row_with_casts_and_the_date_is_counted():
    sql = "INSERT INTO t VALUES (nextval('s'), 'Ann', 1.5::numeric, current_date)"
    assert masked_sql(sql, "postgres") == "INSERT INTO t VALUES /* 1 row */"


def test_the_rows_of_a_merge_are_counted():
    sql = "MERGE INTO t USING (VALUES (1, 'Ann'), (2, 'Bob')) v (id, n) ON true"
    assert masked_sql(sql) == "MERGE INTO t USING (VALUES /* 2 rows */) v (id, n) ON true"


def test_the_lines_of_a_file_keep_their_numbers():
    text = (
        "INSERT INTO t VALUES\n(1, 'Ann'),\n(2, 'Bob');\nSELECT hmac(a,\n'one\ntwo', 'md5');\nEND"
    )
    assert list(map(MaskedLines("m.sql", text).line, range(1, 9))) == [
        *("INSERT INTO t VALUES /* 2 rows */", "", ";"),
        *("SELECT hmac(a,", "'***'", ", 'md5');", "END", ""),
    ]


def test_a_line_of_yaml_is_masked_with_its_own_entry():
    first = "t:\n  description: it's plain\n  columns:\n"
    entry = "  - a:\n      source: |\n        hmac(b,\n        'pepper', 'md5')\n"
    assert MaskedLines("m.yaml", first + entry * 2).line(11).strip() == "'***', 'md5')"
