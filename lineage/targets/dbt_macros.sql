{# A model goes to the schema that it names, where dbt would put the profile's before that. #}
{% macro generate_schema_name(custom_schema_name, node) -%}
  {{ return(custom_schema_name or target.schema) }}
{%- endmacro %}

{% test unique_combination_of_columns(model, combination_of_columns) %}
SELECT {{ combination_of_columns | join(", ") }}
FROM {{ model }}
WHERE {{ combination_of_columns | join(" IS NOT NULL AND ") }} IS NOT NULL
GROUP BY {{ combination_of_columns | join(", ") }}
HAVING COUNT(*) > 1
{% endtest %}
