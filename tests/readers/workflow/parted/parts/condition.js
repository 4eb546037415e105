$(inputs.band != 'none')
