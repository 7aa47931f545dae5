# The gateway. docs/deploying.md says how to build it and run it.
FROM python:3.13-slim AS build
ARG EXTRAS=gateway,sqlalchemy,redis,slack,apprise
COPY . /source
RUN python -m venv /opt/gateway \
    && /opt/gateway/bin/pip install --no-cache-dir "/source[${EXTRAS}]" asyncpg

FROM python:3.13-slim
COPY --from=build /opt/gateway /opt/gateway
RUN useradd --uid 10001 --create-home --home-dir /gateway gateway
ENV PATH=/opt/gateway/bin:$PATH
USER 10001
WORKDIR /gateway
EXPOSE 8000
ENTRYPOINT ["agent-adapter", "gateway"]
CMD ["gateway.yaml", "--host", "0.0.0.0"]
