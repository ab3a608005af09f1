"""kopf operators, which judge each custom resource and report on it. They run only on the leader."""
