cwlVersion: v1.2
class: Workflow
label: Nightly <b>load</b>
doc:
  - Fetches the day's files, and builds the tables of care.
requirements:
  ScatterFeatureRequirement: {}
  SubworkflowFeatureRequirement: {}
  StepInputExpressionRequirement: {}
  InlineJavascriptRequirement: {}
inputs:
  - id: day
    type: string
  - id: feeds
    type: {type: array, items: string}
    default: [visits, wards]
  - id: publish
    type: ["null", boolean]
outputs:
  - id: report
    type: File?
    outputSource: summarize/log
steps:
  - id: summarize
    when: $(inputs.publish)
    in:
      - {id: publish, source: publish}
      - {id: after, source: join/log}
    out: [{id: log}]
    run:
      class: Workflow
      inputs: {publish: boolean?, after: File}
      outputs: {log: {type: File, outputSource: count/log}}
      steps:
        count:
          run: tools/build.cwl
          in: {table: {valueFrom: floors}}
          out: [log]
  - id: fetch
    run: https://workflows.invalid/fetch.cwl
    in: {day: day}
    out: [files]
  - id: load
    doc: Loads each feed.
    run: refresh.cwl
    scatter: table
    in: {table: feeds, domain: {valueFrom: raw}, after: fetch/files}
    out: [log]
  - id: join
    run: refresh.cwl
    in: {table: {default: visits}, after: [load/log]}
    out: [log]
