FROM python:3.11-slim AS build

RUN python -m venv /opt/whytree
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY src src
COPY core core
COPY service service
COPY migrations migrations
RUN /opt/whytree/bin/pip install --no-cache-dir --constraint constraints.txt '.[onnx]'


FROM python:3.11-slim

RUN useradd --uid 10001 --create-home whytree && install --directory --owner whytree /data
COPY --from=build /opt/whytree /opt/whytree
ENV PATH=/opt/whytree/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data

# Into the user's cache folder, which stays writable: another kind of processor needs kernels of its own.
RUN whytree compile

EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=180s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health/ready'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["whytree"]
CMD ["serve", "--host", "0.0.0.0"]
