package patch

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// nginxConfig compresses every file again, and offers neither ranges nor listings.
const nginxConfig = `daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
	access_log off;
	client_body_temp_path t1; proxy_temp_path t2; fastcgi_temp_path t3; uwsgi_temp_path t4; scgi_temp_path t5;
	server { listen %s; root %q; max_ranges 0; gzip on; gzip_types *; }
}`

func TestRealWebServers(t *testing.T) {
	skipIfShort(t)
	needUnix(t)
	for _, program := range []string{"nginx", "python3"} {
		t.Run(program, func(t *testing.T) {
			if _, err := exec.LookPath(program); err != nil {
				lacking(t, "this test needs "+program)
			}
			w := newWorld(t)
			w.publisher.system = system{}
			w.publish(version1)
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			require.NoError(t, err)
			address := listener.Addr().(*net.TCPAddr)
			require.NoError(t, listener.Close())

			site := filepath.Dir(w.publisher.Repo)
			args := []string{"-m", "http.server", "--bind", "127.0.0.1", "--directory", site, fmt.Sprint(address.Port)}
			if program == "nginx" {
				prefix := t.TempDir()
				tree{"nginx.conf": fmt.Sprintf(nginxConfig, address, site)}.write(t, prefix)
				args = []string{"-p", prefix, "-c", "nginx.conf", "-e", "stderr"}
			}
			server := exec.Command(program, args...)
			if testing.Verbose() {
				server.Stderr = os.Stderr
			}
			require.NoError(t, server.Start())
			defer func() {
				_ = server.Process.Kill()
				_ = server.Wait()
			}()
			require.Eventually(t, func() bool {
				conn, err := net.Dial("tcp", address.String())
				return err == nil && conn.Close() == nil
			}, 2*time.Minute, 20*time.Millisecond)

			w.url = fmt.Sprintf("http://%s/repo", address)
			w.apply(version1)
			w.url += "/"
			w.rotate()
			w.install(version2)
		})
	}
}
