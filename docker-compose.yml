# DATA=./my-datasets docker compose up --build --scale worker=2
# docs/cluster.md explains the variables, and how to read the generated passwords.

x-metaloom: &metaloom
  build:
    context: .
    args:
      EXTRA_PACKAGES: ${EXTRA_PACKAGES:-}
  init: true # reaps orphaned child processes
  environment:
    METALOOM_BROKER: redis://redis:6379/0
    METALOOM_BROKER_PASSWORD_FILE: /secrets/redis
    METALOOM_MONITOR_LOGIN_FILE: /secrets/flower
  volumes:
    - secrets:/secrets:ro
  depends_on:
    redis:
      condition: service_healthy

services:
  redis:
    image: redis:8-alpine
    restart: unless-stopped
    # Passwords are made on the first start, and reach Redis by file, not by command line.
    # The image's entrypoint runs this as root with umask 0077, but Redis and Metaloom run as other
    # users. The modes are set on every start, which also repairs an existing volume.
    command:
      - sh
      - -ec
      - |
        random() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }
        [ -s /secrets/redis ] || random > /secrets/redis
        [ -s /secrets/flower ] || echo "admin:$$(random)" > /secrets/flower
        echo "requirepass $$(cat /secrets/redis)" > /secrets/redis.conf
        chmod 755 /secrets
        chmod 644 /secrets/redis /secrets/flower /secrets/redis.conf
        exec docker-entrypoint.sh redis-server /secrets/redis.conf \
          --appendonly yes --maxmemory-policy noeviction
    healthcheck:
      test: ["CMD-SHELL", "REDISCLI_AUTH=$$(cat /secrets/redis) redis-cli ping | grep -q PONG"]
      interval: 3s
      timeout: 3s
      retries: 20
    ports:
      - "${REDIS_BIND:-127.0.0.1}:${REDIS_PORT:-6379}:6379"
    volumes:
      - redis:/data
      - secrets:/secrets

  worker:
    <<: *metaloom
    restart: on-failure # a drained worker exits with 0, and stays stopped
    command: worker ${WORKER_OPTIONS:-}
    # Per replica; a worker derives its slots and memory limits from them. Docker refuses to start a
    # container with more CPUs than the host has, so the default is 1.
    cpus: ${WORKER_CPUS:-1}
    mem_limit: ${WORKER_MEMORY:-2g}

  scheduler:
    <<: *metaloom
    hostname: scheduler # keeps the campaign's name when the container is recreated
    user: ${DATA_OWNER:-metaloom} # a numeric UID, if only their owner can read the datasets
    command: collect /data ${COLLECT_OPTIONS:-}
    volumes:
      - secrets:/secrets:ro
      - ${DATA:-./data}:/data:ro
      - work:/work

  flower:
    <<: *metaloom
    restart: unless-stopped
    command: monitor --address 0.0.0.0 ${MONITOR_OPTIONS:-}
    ports:
      - "${FLOWER_BIND:-127.0.0.1}:${FLOWER_PORT:-5555}:5555"

volumes:
  redis:
  secrets:
  work:
