"""What every other package uses: errors, array types, the table reader and file writing."""
