"""What plugins have to say when a pod is explained. Scheduling never loads this package."""
