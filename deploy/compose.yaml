# labquota with PostgreSQL, behind a TLS proxy. docs/guides/deploy.md has the steps.
name: labquota

x-common: &common
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

services:
  labquota:
    <<: *common
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    init: true # Reaps the processes of `command` agents.
    cap_drop: [ALL]
    stop_grace_period: 2m
    environment:
      LABQUOTA_URL: https://${PROXY_DOMAIN:?the name that agents reach the service by}
      LABQUOTA_DB: postgresql://labquota@postgres/labquota
      LABQUOTA_DB_PASSWORD_FILE: /run/secrets/db_password
      # Only the proxy can reach it, and the rate of strangers is limited by their own addresses.
      FORWARDED_ALLOW_IPS: "*"
    secrets: [db_password]
    volumes:
      - ./study:/study
    networks: [front, back]
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    <<: *common
    image: postgres:17
    environment:
      POSTGRES_USER: labquota
      POSTGRES_PASSWORD_FILE: /run/secrets/db_password
    secrets: [db_password]
    volumes:
      - database:/var/lib/postgresql/data
    networks: [back]
    healthcheck:
      # Over TCP, because the image's first start runs a passing server on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, labquota]
      interval: 5s
      start_period: 1m

  proxy:
    <<: *common
    image: caddy:2.11
    cap_drop: [ALL]
    cap_add: [NET_BIND_SERVICE]
    environment:
      PROXY_DOMAIN: ${PROXY_DOMAIN}
      PROXY_TLS: ${PROXY_TLS:?an email address for a public certificate, or internal}
      PROXY_UPSTREAM: labquota:8750
    ports: ["80:80", "443:443"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    networks:
      front:
        aliases: ["${PROXY_DOMAIN}"] # So that links work from inside, as for `command` agents.

networks:
  front:
  back:
    internal: true

secrets:
  db_password:
    file: secrets/db_password

volumes:
  database:
  certificates:
