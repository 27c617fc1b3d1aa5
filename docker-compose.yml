# A cluster on one machine. It needs three secrets in .env: see docs/deploy.md.
name: collector

x-keys: &keys
  AWS_ACCESS_KEY_ID: collector-archive
  AWS_SECRET_ACCESS_KEY: ${ARCHIVE_SECRET:?set it in .env}

x-cluster: &cluster
  <<: *keys
  COLLECTOR_DATABASE_URL: postgresql://collector@postgres/collector
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
  COLLECTOR_ARCHIVE_URL: s3://collector
  AWS_ENDPOINT_URL: http://seaweedfs:8333
  AWS_ALLOW_HTTP: "true"
  TEMPORAL_ADDRESS: temporal:7233
  # These are passed on if the shell or .env has them.
  ANTHROPIC_API_KEY:
  ANTHROPIC_BASE_URL:
  ANTHROPIC_WORKSPACE_ID:
  COLLECTOR_MODEL_KEY:
  COLLECTOR_NOTIFY_URL:
  COLLECTOR_PROXY_LOGIN:
  HTTPS_PROXY:
  # Docker gives each container the client's proxy, which must not get the archive or the health checks.
  NO_PROXY: &direct 127.0.0.1,localhost,postgres,seaweedfs,temporal${NO_PROXY:+,}${NO_PROXY:-}
  no_proxy: *direct

x-health: &health
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 60s

x-collector: &collector
  build:
    context: .
    args:
      OCR_LANGUAGES: ${COLLECTOR_OCR_PACKS:-}
  init: true
  restart: unless-stopped
  stop_grace_period: 40s
  depends_on:
    postgres: {condition: service_healthy}
    seaweedfs: {condition: service_healthy}
    temporal: {condition: service_healthy}

services:
  service:
    <<: *collector
    command: [serve, --host, 0.0.0.0, --port, "8750", --policy, /policy.yaml]
    environment:
      <<: *cluster
      COLLECTOR_TOKEN: ${COLLECTOR_TOKEN:?set it in .env}
    ports: ["127.0.0.1:8750:8750"]
    volumes:
      - signing-key:/home/collector/.config
      - models:/home/collector/.cache
      - work:/home/collector/work
      - type: bind
        source: ${COLLECTOR_POLICY:-./policies/research.yaml}
        target: /policy.yaml
        read_only: true
        bind: {create_host_path: false}  # or a missing file would be made, as a folder
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8750/healthz')"]

  worker:
    <<: *collector
    command: [worker]
    environment: *cluster
    volumes: ["models:/home/collector/.cache"]
    shm_size: 1gb  # for Chromium
    deploy: {replicas: 2}
    healthcheck:
      <<: *health
      test: [CMD, collector, worker, --check]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: collector
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, collector]

  # Only the S3 port checks keys, so the others stay on the container's loopback.
  seaweedfs:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.peers=none
      - -master.telemetry=false
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    environment:
      <<: *keys
      NO_PROXY: "*"
      no_proxy: "*"
      http_proxy: ""  # BusyBox's wget, in the health check, knows no exceptions
    volumes: ["seaweedfs:/data"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]

  # Temporal's one-process server. It holds no evidence: without it, `collector resume` goes on.
  temporal:
    image: temporalio/temporal:1.7.0
    restart: unless-stopped
    command: [server, start-dev, --headless, --ip, 0.0.0.0, --db-filename, /home/temporal/temporal.db]
    volumes: ["temporal:/home/temporal"]
    healthcheck:
      <<: *health
      test: [CMD, temporal, operator, cluster, health, --address, "127.0.0.1:7233"]

volumes:
  models:
  postgres:
  seaweedfs:
  signing-key:
  temporal:
  work:
