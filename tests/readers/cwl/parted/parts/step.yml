run: build.cwl
out: [log]
in: {table: {default: overridden}}
