"""Reports, charts and exports of a study."""
