"""The formats of stored models, and their migrations. Importing these files loads no backend."""
