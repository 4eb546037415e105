cwlVersion: v1.2
class: CommandLineTool
baseCommand: echo
inputs:
  table: {type: string, inputBinding: {}}
  domain: {type: string, default: care}
  after: File?
outputs:
  log: stdout
