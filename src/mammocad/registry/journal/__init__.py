"""The journal that lets champions travel with a study through git and DVC."""
