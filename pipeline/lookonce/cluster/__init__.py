"""Runs one config on several machines. Ray starts the workers, carries their messages and notices when they end."""
