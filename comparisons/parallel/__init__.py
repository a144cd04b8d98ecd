"""Work in other processes: tasks that can be resumed or sent to a cluster, and jobs for a second core."""
