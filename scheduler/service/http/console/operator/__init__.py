"""The pages of the operator, most of which a viewer may read too."""
