# Put REDIS_PASSWORD, a model key and a bot token in deploy/.env, then: docker compose up --detach
name: mullbot

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

services:
  mullbot:
    <<: *confined
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    env_file: .env
    environment:
      REDIS_URL: redis://:${REDIS_PASSWORD:?put letters and digits under this name in deploy/.env}@redis:6379/0
    ports:
      - 127.0.0.1:18789:18789
    volumes:
      - home:/data
      - ./container.json5:/data/mullbot.json5:ro
    tmpfs: [/tmp]
    networks: [default, storage]
    depends_on:
      redis:
        condition: service_healthy
    stop_grace_period: 30s

  redis:
    <<: *confined
    image: redis:8-alpine
    user: redis
    command: [redis-server, /etc/redis/redis.conf, --bind, 0.0.0.0, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes:
      - redis:/data
      - ./redis.conf:/etc/redis/redis.conf:ro
    networks: [storage]
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      start_period: 2m
    stop_grace_period: 30s

networks:
  storage:
    internal: true

volumes:
  home:
  redis:
