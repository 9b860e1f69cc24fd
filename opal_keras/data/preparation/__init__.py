"""From annotations to objects in the slots of a taxonomy."""
