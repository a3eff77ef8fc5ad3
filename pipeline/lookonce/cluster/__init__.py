"""One config on several machines. Ray starts the workers, carries their messages and notices their end."""
