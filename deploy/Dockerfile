# The Evolver. From the root of this repository: docker build -f deploy/Dockerfile -t evolver .
FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/evolver && /opt/evolver/bin/pip install --no-cache-dir '/source[evolver,mcp,prometheus]'

FROM python:3.13-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp evolver \
    && install -d -o evolver -g evolver /state
# Add here the program of each `command` source, and of each MCP server that is started by a command.
# To verify fixes on snapshots of a `prometheus` source, add Debian's prometheus.
COPY --from=build /opt/evolver /opt/evolver
ENV PATH=/opt/evolver/bin:$PATH EVOLVER_STATE_DIR=/state
# Mount your pyproject.toml here. Your cases and issues are not in the image: each job fetches them.
WORKDIR /settings
USER 10001:10001
EXPOSE 8080
# tini reaps what a job that was killed leaves behind.
ENTRYPOINT ["tini", "--", "replayer"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8080"]
