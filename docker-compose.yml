# `docker compose up` serves the demo at http://localhost:8000.
# docs/reference/operations.md says what to change for production.
name: whytree

x-whytree: &whytree
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 35s
  depends_on:
    postgres:
      condition: service_healthy

x-database: &database
  WHYTREE_DATABASE_URL: ${WHYTREE_DATABASE_URL:-postgresql://whytree@postgres/whytree}
  PGPASSWORD: ${POSTGRES_PASSWORD:-whytree}  # apart from the URL, where some characters would need escaping

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: whytree
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-whytree}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: the image's first start runs a temporary server that listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, whytree]
      interval: 2s
      retries: 30

  api:
    <<: *whytree
    command: [serve, --host, 0.0.0.0, --no-worker, --demo]
    environment:
      <<: *database
      # Safe only because the port is published on loopback. Make a key and remove this before publishing it wider.
      WHYTREE_LISTEN_WITHOUT_KEYS: "true"
      WHYTREE_ALLOWED_HOSTS: api
      # Single sign-on, if these are set. whytree ignores an empty variable.
      WHYTREE_OIDC_ISSUER: ${WHYTREE_OIDC_ISSUER:-}
      WHYTREE_OIDC_CLIENT_ID: ${WHYTREE_OIDC_CLIENT_ID:-}
      WHYTREE_OIDC_CLIENT_SECRET: ${WHYTREE_OIDC_CLIENT_SECRET:-}
      WHYTREE_OIDC_ROLES: ${WHYTREE_OIDC_ROLES:-}
      WHYTREE_OIDC_GROUPS_CLAIM: ${WHYTREE_OIDC_GROUPS_CLAIM:-}
      WHYTREE_OIDC_SCOPES: ${WHYTREE_OIDC_SCOPES:-}
      WHYTREE_OIDC_PUBLIC_URL: ${WHYTREE_OIDC_PUBLIC_URL:-}
    ports:
      - 127.0.0.1:8000:8000

  worker:
    <<: *whytree
    command: [worker]
    environment: *database
    healthcheck:
      disable: true

volumes:
  database:
