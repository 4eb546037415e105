"""How secrets look inside a string or a sentence: connection strings, signed URLs and tokens."""

import re
from functools import cache, lru_cache

HIDDEN = "***"

_SECRET_HINTS = (
    *"""pass pw psw secret token credential authoriz auth= hdnt pepper salt sas sig= signature sign(
    bearer identified crypt hmac cipher jwt md5 sha1 sha2 sha3 sha5 sha( digest hash fingerprint
    values hooks. eyj akia asia aiza dapi ghp_ gho_ ghs_ ghu_ ghr_ _pat_ glpat xox sk- k_live k_test
    hf_ code= appid= accessid login approle @ --user""".split(),
    *("basic ", " -u "),
)
"""Most text has none of these, and need not wait for the many patterns to be compiled and tried."""
_LONG = 1000

_KINDS_OF_KEY = """api access account private secret master session footer subscription signing hash
    hmac aes pgp sym enc cipher crypto crypt cryption""".split()
_OTHER_KEYS = ("aws", "gcs", "s3", "symmetric", "derive")
_KEY_HINT = rf"""key(?:(?<![a-z0-9]_key)
    |{"|".join(f"(?<={kind}_key)" for kind in (*_KINDS_OF_KEY, *_OTHER_KEYS))})"""
"""So is "key", but for the `order_key` and the like of which warehouses are full."""

_LAST_WORDS = rf"""
    pass(?:word|wd|phrase|code)|pwd|secret|token|credentials?|authorization|pepper
    | (?:{"|".join(_KINDS_OF_KEY)})[-_.\ ]?key(?:[-_]?(?:id|value))?
    | (?:aws|gcs|s3)[-_]key(?:_id)?|shared_?access_?signature
"""
_SHORT_WORDS = r"pw|psw|salt|sas|(?<=[-_.])pass"
_NAME = rf"(?:{_LAST_WORDS}|(?<![a-z])(?:{_SHORT_WORDS}))"
_SECRET_NAME = rf"(?!(?:is|has)_).*{_NAME}\d*"
_ORDINARY = r"""
    (?:.*(?:authorization|credentials?)|salt|pepper|sas|.*_pass)=[a-z]{1,12}(?:\ [a-z]{1,12})*
    | .*credentials?=[a-z][a-z.,_\ -]{0,24}
    | (?:account|session|subscription|master|hash)_key=.{1,15}
    | .*(?:token|secret)=.{1,4}
"""

_BARE = r"""[^\s'"`]"""
_IN_QUERY = r"""[^\s'"`&\#<>]"""
_QUOTED = r"""'(?:[^'\\\n]|\\.|'')*' | "(?:[^"\\\n]|\\.|"")*" """
_FORMS = (
    # A URL's user info. A password may hold "@" and "/", but a port is no password.
    rf"""://[^\s'"`:/]*:(?!\d+[/?])(?P<secret>(?:(?!://){_BARE})+)@(?=[\w\[/%]|$|['"])""",
    r"https?://(?P<secret>[\w.~%-]{12,})@",
    rf"jdbc:oracle:\w+:\w+/(?P<secret>{_BARE}+)@",
    r"""(?<![^\s'"=])(?!mailto:)[\w.-]+:(?!//)(?P<secret>[^\s'"`/:]+)@[\w.-]+[:/(]""",
    # A URL's query. The parameters that say which data is meant stay.
    rf"""(?:[?&]|&amp;|(?<!{_BARE})(?=sig=))
            (?:[\w.-]*(?:{_NAME}|signature)|sig|googleaccessid|key-pair-id|\w*auth(?:key)?
                |rlkey|hdnt[ls]|jwt|hmac)
            =(?P<secret>{_IN_QUERY}+)""",
    r"\buser(?:name)?=[^\s;'&]+[\s;&]pass=(?P<secret>[^\s;'&]+)",
    rf"[?&](?:key|code|appid|md5|hash)=(?P<secret>[\w%=+/-]{{16,}})(?!{_IN_QUERY})",
    r"hooks\.slack\.com/services/(?P<secret>[\w/]+)",
    # Tokens that their issuers made easy to find.
    r"""(?<![a-z0-9])(?P<secret>(?-i:(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}|dapi[0-9a-f]{32}
            |(?:gh[opsur]_|github_pat_|glpat-|xox[abprs]-|[sr]k_(?:live|test)_)[\w-]{10,}
            |(?:sk-|hf_)[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*))""",
    r"-----BEGIN[A-Z\ ]*PRIVATE\ KEY[A-Z\ ]*-----(?P<secret>(?s:.)+?)(?=-----END|'|\Z)",
    r"\bbearer\ (?!(?-i:[A-Za-z][a-z]*)\b(?![-.]\w))(?P<secret>[\w.~+/=-]{6,})",
    r"\bbasic\ (?=[a-z]*[\d=+/]|(?-i:\w[a-z]*[A-Z]\w{10}))(?P<secret>[a-z\d+/]{12,}=*)",
)
_FORM_HINTS = (
    *"""@ ? & sig= pass= hooks. akia asia aiza dapi ghp_ gho_ ghs_ ghu_ ghr_ _pat_ glpat xox k_live
    k_test sk- hf_ eyj -----begin bearer""".split(),
    "basic ",
)
"""Each of those forms needs one of these, which a long query seldom has."""
_SETTINGS = (
    # ODBC and JDBC, where a value may hold spaces, and libpq, where it may hold semicolons.
    rf"""(?:;\s*[\w.\ ]{{0,40}}?|\A[\w.]{{0,40}}?(?=[^;\n]*;\s*\w[\w\ ]*=)){_NAME}\s*=\s*
            (?P<secret>{_QUOTED}|\{{(?:[^}}]|\}}\}})*\}}|[^;\n]+)""",
    rf"""{_NAME}\ *=(?![=>])(?!\ +\w+=[^=\s])\ *
            (?P<secret>{_QUOTED}|(?!\*\*\*(?:[;&'"`)]|$))(?:\\.|\S)+)""",
    # JSON, headers, command lines and notes. A word that a sentence goes on from is no value.
    rf"""{_NAME}\\?["']?\ *:\ *(?P<secret>{_QUOTED})""",
    rf"""{_NAME}\ *:\ *(?:(?:bearer|basic|token)\ )?(?![:{{\[=/])
            (?=\S{{4}})(?P<secret>[^\s"']*[\d_!@\#$%^+=][^\s"']*|[^\s"'.]+(?=\ *(?:["']|$|\n)))""",
    rf"(?:password|passphrase)\ is\ (?P<secret>{_QUOTED}|[a-z]+[\d_!@\#$%^+=]\S*)",
    rf"(?<!-)--[\w-]{{0,40}}{_NAME}\ +(?!-)(?P<secret>{_QUOTED}|\S+)",
    r"""\ (?:-u|--user)\ ["']?[\w.@-]+:(?P<secret>[^\s"']+)""",
)
_PLACEHOLDER = re.compile(
    r"""[%_]*|%\(?\w*\)?[sLI]|%\d\$[sLI]|\$\d+|\$\{\w+\}|\$\(.*|\{\{.*|\{\w*\}|\(?(?:\[\^|\.[*+]).*"""
    r"|\(?\\[wSd][*+{].*|\(\[.*"
)
"""A place for a value in a template, or a pattern that finds one."""
_AWAITS_SECRET = (
    rf"""(?:{_NAME}|[?&]sig|signature)\ *[=:]\ *['"{{]?\Z | ://[^\s:/]*:\Z | \bbearer\ \Z"""
)
_TEMPLATE = rf"(?:{_NAME}\ *=\ *'?|://[^\s:/]*:|\bbearer\ )(?:%[sL\d]|\{{\d*\}})"


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    """Only on first use, since compiling them all would slow the start of every command."""
    return re.compile(pattern, re.IGNORECASE | re.VERBOSE)


@lru_cache(maxsize=2048)
def may_hold_secret(text: str) -> bool:
    text = text.lower()
    if len(text) > _LONG:  # SQL repeats its words, and each hint is a pass over them
        text = f" {' '.join(set(text.split()))} "
    is_keyed = "key" in text and _compiled(_KEY_HINT).search(text)
    return bool(is_keyed) or any(map(text.__contains__, _SECRET_HINTS))


def is_secret_name(name: str, value: str = "") -> bool:
    """With a value, whether that is a secret: a name that has other meanings may hold a word.

    >>> is_secret_name("prior_authorization", "approved"), is_secret_name("token", "ETH")
    (False, False)
    >>> [is_secret_name(n) for n in ("db_password", "apiKey", "key", "token_type", "is_secret")]
    [True, True, False, False, False]
    """
    if not (may_hold_secret(name) and _compiled(_SECRET_NAME).fullmatch(name)):
        return False
    return not _compiled(_ORDINARY).fullmatch(f"{name}={value}")


def awaits_secret(text: str) -> bool:
    """Whether what is appended to this text is a secret, as after `password=`."""
    return bool(_compiled(_AWAITS_SECRET).search(text[-200:]))


def is_secret_template(text: str) -> bool:
    """Whether `format` would put a secret into it."""
    return bool(_compiled(_TEMPLATE).search(text))


def without_secrets(text: str, *, is_code: bool = False) -> str:
    """Line breaks stay. In code, `password = x` names a column, and is left alone.

    >>> without_secrets("host=db password=hunter2 port=5432")
    'host=db password=*** port=5432'
    >>> without_secrets("https://me:hunter2@host/a.csv?year=2020&X-Amz-Signature=f00d")
    'https://me:***@host/a.csv?year=2020&X-Amz-Signature=***'
    """
    forms = _FORMS if any(map(text.lower().__contains__, _FORM_HINTS)) else ()
    for form in forms if is_code else (*forms, *_SETTINGS):
        text = _compiled(form).sub(_hidden, text)
    return text


def _hidden(match: re.Match[str]) -> str:
    secret, start = match["secret"], match.start()
    quote = secret[0] if secret[0] in "'\"" and secret[0] == secret[-1] else ""
    if _PLACEHOLDER.fullmatch(secret.strip(quote)):
        return match[0]
    before, after = (
        match[0][: match.start("secret") - start],
        match[0][match.end("secret") - start :],
    )
    return before + quote + HIDDEN + "\n" * secret.count("\n") + quote + after
