CREATE FUNCTION odd.braced(value text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
  SELECT '{{ ' || value || ' }} {% endmacro %} @this_model ' || value
$$;

CREATE FUNCTION odd.hours_of(name text) RETURNS numeric LANGUAGE sql STABLE AS $$
  SELECT hours FROM odd.queues WHERE queue = name
$$;
