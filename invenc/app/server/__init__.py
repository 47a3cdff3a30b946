"""What all browser tabs share: the server, its worker threads and its disk."""
