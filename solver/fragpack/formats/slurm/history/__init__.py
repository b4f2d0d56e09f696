"""The past jobs that `sacct` lists, as an instance to replay or to size."""
