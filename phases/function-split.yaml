# Finds the eval rows of `pairs` that have a copy in train. Both dataset pipelines include it.
version: 1

nodes:
  train_bodies:
    op: collect
    over: pairs
    where: split.split == 'train'
    by: "[pairs.before_hash, pairs.after_hash] | select | list"

  in_train:
    op: lookup
    over: pairs
    where:
      not eval: split.split == 'eval'
    from: train_bodies
    "on": "[pairs.before_hash, pairs.after_hash] | select | list"
