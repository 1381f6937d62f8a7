"""The pages of lab jobs, which the technician shares with the operator."""
