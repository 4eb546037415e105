
#!/usr/bin/env cwl-runner
### A workflow in several files
cwlVersion: v1.2
class: Workflow
requirements: {$import: parts/requirements.yml}
doc: {$include: parts/about.md}
inputs:
  - {id: database, type: File, default: {class: File, location: database.ini}}
  - $import: parts/connection.yml#after
  - {id: bands, type: "string[]", default: [low, high]}
steps:
  load:
    $mixin: parts/step.yml
    in: {database: database}
  again:
    run: {$import: build.cwl}
    in: {database: database, after: load/log, domain: {valueFrom: b}}
    out: [log]
  each:
    scatter: [band]
    when: {$include: parts/condition.js}
    in:
      band: bands
      database: database
      after: again/log
      table:
        valueFrom: $(inputs.band + '_daily')
    out: [log]
    run:
      class: Workflow
      inputs: {table: string, database: File}
      outputs: {log: {type: "File[]", outputSource: [index/log], linkMerge: merge_nested}}
      steps:
        index: {run: build.cwl, in: {table: table, database: database}, out: [log]}
outputs:
  logs:
    type:
      type: array
      items: {type: array, items: [File]}
    outputSource: each/log
