"""Maximum likelihood for a model that names its distribution."""
