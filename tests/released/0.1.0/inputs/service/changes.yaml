# What happens to the release's objects while no scheduler runs.
delete:
- PlacementPolicy/deleted            # The cost that we marked goes, and the user's own stays.
- ClusterNodeResourcePolicy/deleted  # Node f gets back its own watermark and size.
- Pod/once-0
- Pod/once-1
- Pod/victim
- Pod/moved-0
patch:
  PlacementPolicy/edited:            # No longer valid, so lastGoodSpec stays in force.
  - {op: replace, path: /spec/nodeGroups, value: [{name: c, max: many}]}
  - {op: replace, path: /metadata/generation, value: 2}
  Node/b:                            # Only its pod's mark still shows which unit it was placed through.
  - {op: replace, path: /metadata/labels/pool, value: a}
  Pod/half-1:                        # As if the release had stopped between two bindings of a gang.
  - {op: remove, path: /spec/nodeName}
  - {op: replace, path: /metadata/annotations, value: {}}
