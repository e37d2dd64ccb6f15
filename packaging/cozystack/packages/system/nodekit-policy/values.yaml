# The pool charts must be given the same three options.
nodekit-policy:
  syncLabels: []
  allowKeys: []
  reserveKeys: []
