"""What can stand between a browser and the web server: nginx with TLS, and a link that falls silent."""

import contextlib
import select
import socket
import threading

from support.processes import running
from support.rig import free_port, tcp_server, wait_until


@contextlib.contextmanager
def tls_proxy(program, folder, key, certificate, upstream):
    """Run nginx as docs/web.md sets it up, and yield the page's address below a prefix."""
    port = free_port()
    paths = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {folder}/nginx.pid; events {{}}
        http {{ access_log off; {paths}
            server {{
                listen 127.0.0.1:{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};
                location /cameras/ {{
                    proxy_pass {upstream};
                    proxy_buffering off;
                    proxy_set_header X-Forwarded-Proto $scheme;
                }}
            }}
        }}""")
    with running([program, "-e", "stderr", "-c", folder / "nginx.conf"], asks_first=True):
        wait_until((folder / "nginx.pid").exists)
        yield f"https://127.0.0.1:{port}/cameras/"


@contextlib.contextmanager
def fragile_link(port):
    """Relay to a port. Yield the relay's port and an event that, while set, makes connections fall silent for good."""
    is_cut = threading.Event()

    def relay(client, request, closing):
        with socket.create_connection(("127.0.0.1", port)) as server:
            server.sendall(request)
            while request and not (is_cut.is_set() or closing.is_set()):
                for ready in select.select([client, server], [], [], 0.05)[0]:
                    if not (content := ready.recv(65536)):
                        return
                    (server if ready is client else client).sendall(content)
        if request:
            closing.wait()

    with tcp_server(relay) as own_port:
        yield own_port, is_cut
