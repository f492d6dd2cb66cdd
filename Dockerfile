# BASE needs Python 3.12 or newer, with venv.
ARG BASE=docker.io/library/python:3.13-slim

FROM ${BASE} AS build
COPY . /source
RUN python3 -m venv /opt/servedby \
    && /opt/servedby/bin/pip install --no-cache-dir --constraint /source/constraints.txt \
        "/source[postgres]" \
    && /opt/servedby/bin/pip uninstall --yes pip

FROM ${BASE}
COPY --from=build /opt/servedby /opt/servedby
RUN install --directory --owner 10001 --group 10001 --mode 700 /data
ENV PATH=/opt/servedby/bin:/usr/local/bin:/usr/bin:/bin SERVEDBY_DATA_DIR=/data
USER 10001:10001
VOLUME /data
EXPOSE 8080 9464
HEALTHCHECK --interval=15s --start-period=30s CMD ["python3", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 9464); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["servedby"]
# These addresses need SERVEDBY_PROXY_LOGIN and SERVEDBY_ADMIN_TOKEN.
CMD ["serve", "--listen", "0.0.0.0:8080", "--admin", "0.0.0.0:9464", "--log-json"]
