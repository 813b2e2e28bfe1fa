# One image for every stage. From the repository's root:
#
#   docker build -f infra/Dockerfile -t holdgate .
#   docker run -v ./gate:/gate:ro -v ./keys:/keys:ro -e HOLDGATE_KAFKA=... holdgate run enrich /gate

FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/holdgate \
    && /opt/holdgate/bin/pip install --no-cache-dir --constraint requirements/dev.txt ".[server]"

FROM python:3.11-slim
COPY --from=build /opt/holdgate /opt/holdgate
RUN useradd --uid 10001 --create-home holdgate && install -d -o holdgate -m 0700 /keys
USER 10001
WORKDIR /home/holdgate
ENV PATH="/opt/holdgate/bin:$PATH" \
    HOLDGATE_KEYS=/keys \
    HOLDGATE_CONSOLE_ADDRESS=0.0.0.0:8400 \
    HOLDGATE_API_ADDRESS=0.0.0.0:8401 \
    HOLDGATE_METRICS_ADDRESS=0.0.0.0:9400
EXPOSE 8400 8401 9400
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9400/ready', timeout=5)"]
ENTRYPOINT ["holdgate"]
