"""Speed, measured against kube-scheduler in the same run. `make bench` runs it all."""
