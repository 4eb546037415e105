cwlVersion: v1.2
class: Workflow
inputs:
  table: string
  domain: {type: string, default: care}
  after: Any?
outputs:
  log: {type: File, outputSource: index/log}
steps:
  fill:
    run: tools/build.cwl
    in: {table: table, domain: domain}
    out: [log]
  index:
    run: tools/build.cwl
    in: {table: table, domain: domain, after: fill/log}
    out: [log]
