"""Alembic runs this file, as `env_py`, with the connection that `migrate` gave it."""

if __name__ == "env_py":
    from alembic import context

    from ctxlab.stores import schema

    context.configure(connection=context.config.attributes["connection"], version_table=schema.version.name)
    context.run_migrations()
