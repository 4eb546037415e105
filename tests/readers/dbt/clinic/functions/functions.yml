functions:
  - name: dollars
    arguments: [{name: cents, data_type: integer}]
    returns: {data_type: double}
