# Give the pool chart the same three options, or the two will disagree.

# The values of Cluster API's --additional-sync-machine-labels: regular
# expressions, unanchored, over the whole key.
syncLabels: []

# Label and taint keys to accept although another component owns them. An entry is
# a key, or "domain/*" for every key of exactly that domain.
allowKeys: []

# Label and taint keys to refuse. Across the two lists, an entry for a key beats
# one for its domain.
reserveKeys: []

# What a bad pool gets: [Deny], or [Warn] to try the policy out. Audit can be added
# to either.
validationActions: [Deny]

# The namespaces to check, as a label selector. Empty means all.
namespaceSelector: {}
