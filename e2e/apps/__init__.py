"""Small applications on real libraries. They run in the environments of `requirements/`."""
