# What a release's rows have in place of the dataset's own columns.

split:
  value: release_split
  type: string
  role: split
  doc: The dataset's split, except that a hashed share of train's groups is validation.
