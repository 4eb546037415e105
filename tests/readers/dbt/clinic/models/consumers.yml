exposures:
  - name: board
    type: dashboard
    owner: {name: Finance}
    url: https://example.com/board
    depends_on: ["ref('notes')", "metric('cost_per_visit')"]
semantic_models:
  - name: visits
    model: ref('visits')
    defaults: {agg_time_dimension: seen_at}
    entities:
      - {name: visit, type: primary, expr: visit_id}
      - {name: patient, type: foreign, expr: patient_id}
    dimensions: [{name: seen_at, type: time, type_params: {time_granularity: day}}]
    measures:
      - {name: er_cost, agg: sum, expr: "case when kind = 'er' then cost end"}
      - {name: visit_count, agg: sum, expr: 1}
  - name: patients
    model: ref('patients')
    entities: [{name: patient, type: primary, expr: patient_id}]
    dimensions: [{name: area, type: categorical, expr: upper(region)}, {name: name, type: categorical}]
metrics:
  - {name: visit_count, label: Visits, type: simple, type_params: {measure: visit_count}}
  - name: north_cost
    label: Cost in the north
    type: simple
    type_params: {measure: er_cost}
    filter: "{{ Dimension('patient__area') }} = 'NORTH'"
  - name: cost_per_visit
    label: Cost per visit
    type: ratio
    type_params: {numerator: north_cost, denominator: visit_count}
saved_queries:
  - name: visits_by_name
    query_params: {metrics: [visit_count], group_by: ["Dimension('patient__name')"]}
