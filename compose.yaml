# Label Studio, PostgreSQL and labeler. docs/operations.md has the first steps.
services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: labeler
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
    configs:
      - source: studio-database
        target: /docker-entrypoint-initdb.d/studio.sql
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=labeler]
      interval: 5s

  studio:
    image: heartexlabs/label-studio:1.23.2
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
    ports:
      - 127.0.0.1:8080:8080
    environment:
      DJANGO_DB: default
      POSTGRE_HOST: postgres
      POSTGRE_PORT: "5432"
      POSTGRE_NAME: studio
      POSTGRE_USER: labeler
      POSTGRE_PASSWORD: ${POSTGRES_PASSWORD:?Set it in .env}
      LABEL_STUDIO_USERNAME: ${STUDIO_EMAIL:?Set it in .env}
      LABEL_STUDIO_PASSWORD: ${STUDIO_PASSWORD:?Set it in .env}
      LABEL_STUDIO_USER_TOKEN: ${STUDIO_TOKEN:?Set it in .env}
      LABEL_STUDIO_ENABLE_LEGACY_API_TOKEN: "true"
      LABEL_STUDIO_DISABLE_SIGNUP_WITHOUT_LINK: "true"
      COLLECT_ANALYTICS: "false"
      LATEST_VERSION_CHECK: "false"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""
      # Its address guard stays on for every private range but 198.18.0.0/15, where labeler is.
      USE_DEFAULT_BANNED_SUBNETS: "false"
      USER_ADDITIONAL_BANNED_SUBNETS: 0.0.0.0/8,10.0.0.0/8,100.64.0.0/10,127.0.0.0/8,169.254.0.0/16,172.16.0.0/12,192.168.0.0/16,::/0
    volumes:
      - studio:/label-studio/data

  labeler:
    build: .
    init: true
    restart: unless-stopped
    depends_on:
      postgres: { condition: service_healthy }
      studio: { condition: service_started }
    ports:
      - 127.0.0.1:9090:9090
    networks:
      default:
        # Label Studio refuses a webhook whose host has no dot.
        aliases: [labeler.internal]
    environment:
      LABEL_STUDIO_API_KEY: ${STUDIO_TOKEN:?Set it in .env}
      LABELER_DATABASE: postgresql://labeler:${POSTGRES_PASSWORD:?Set it in .env}@postgres/labeler
      LABELER_SERVER__HOST: 0.0.0.0
      LABELER_SERVER__PUBLIC_URL: http://labeler.internal:9090
    volumes:
      - labeler:/data
      - ./posts:/posts:ro

configs:
  studio-database:
    content: CREATE DATABASE studio;

networks:
  default:
    ipam:
      config:
        - subnet: 198.18.0.0/24

volumes:
  postgres:
  studio:
  labeler:
