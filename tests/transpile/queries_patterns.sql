-- Queries over d (id, x text) of documents.py.

SELECT x ~ '^\w+$', x ~ '\d', x ~ 'a\sb', x ~ 'b\sc', x ~ '^[[:upper:]]', x ~ '[[:lower:]]$', x ~ '^[\w\W]{3}$', x SIMILAR TO '[[:alpha:] ]+' FROM d ORDER BY id;

SELECT regexp_replace(x, '\W', '-', 'g'), regexp_replace(x, '[[:punct:]]', '', 'g'), regexp_replace(x, '[\W_]+', '', 'g'), substring(x FROM '[^\W\d]+'),
  regexp_split_to_array(x, '\s+'), regexp_count(x, '[[:alnum:]]') FROM d ORDER BY id;

SELECT x ~ '\yab\y', x ~ '\yмир\y', regexp_replace(x, '\y(\w)', '<\1>', 'g'), substring(x FROM '\Y.'), regexp_match(x, '(\w+)\y(z)?'), regexp_split_to_array(x, '\y[aм]'),
  regexp_split_to_array(x, '^a') FROM d ORDER BY id;

SELECT regexp_matches(x, '\y(\w)(\w*)', 'g') FROM d ORDER BY 1;

SELECT x ~* 'école', x ~* '[ks] [ks]', x ~* 'σ$', x ~* 'i', x ~* '^[[:lower:]]+$', x ~* '^[^а-я]', x ~* 'STRAẞE', x ILIKE '%É%', x ILIKE 'i_', x ILIKE 'k%', x ILIKE '%Σ' FROM d ORDER BY id;

SELECT upper(x), lower(x), initcap(x), initcap(x || 'x') FROM d ORDER BY id;

SELECT regexp_match(x, '^(.*?)\s*$'), regexp_match(x, '(.*),(.*)'), substring(x FROM '(a|ab)[ ,]'), substring(x FROM '<(.+?)>'), regexp_match(x, '(ab)+'),
  regexp_replace(x, '(ab)?a?', '-') FROM d ORDER BY id;
