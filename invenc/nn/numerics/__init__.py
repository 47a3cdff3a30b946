"""The linear algebra that makes the layers quick. None of it is a layer."""
