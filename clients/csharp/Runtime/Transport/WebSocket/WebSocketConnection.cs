using System;
using System.Net.WebSockets;
using System.Security.Authentication;
using System.Threading;
using System.Threading.Tasks;
#if NET
using System.Net;
using System.Net.Http;
#endif

namespace Reckon.Transport
{
    /// <summary>Runs a <see cref="WebSocketSession"/> on a socket. The connection's thread writes, and a task reads.</summary>
    internal sealed class WebSocketConnection : ThreadedConnection<WebSocketSession>
    {
        private const int ShutdownMilliseconds = 250;

        private readonly Uri uri;
        private readonly bool hasCredential;

        public WebSocketConnection(string address, DialOptions options)
            : base(new WebSocketSession(Clock.Now, options))
        {
            if (!Uri.TryCreate(address, UriKind.Absolute, out Uri? parsed) || parsed.Host.Length == 0)
            {
                throw new ArgumentException($"\"{address}\" is not a URL such as wss://example.com/play.", nameof(address));
            }
            uri = parsed;
            hasCredential = !options.Credential.IsEmpty;
            IsVerified = options.AllowInsecure || uri.Scheme == "wss" || uri.IsLoopback;
        }

        public override bool CanLoseMessages => false;

        protected override void Run()
        {
            if (hasCredential && !IsVerified)
            {
                throw new ConnectionException(
                    CloseReason.Insecure,
                    $"insecure connection refused: plain ws would show the credential to anyone on the way to {uri.Host}; use wss, or set AllowInsecure");
            }
            using var socket = new ClientWebSocket();
            using var cancellation = new CancellationTokenSource();
            socket.Options.KeepAliveInterval = TimeSpan.Zero; // The session has pings of its own.
            try
            {
                if (Await(ConnectAsync(socket, cancellation.Token)))
                {
                    Task reading = Task.Run(() => ReadAsync(socket, cancellation.Token));
                    Write(socket, reading, cancellation.Token);
                }
            }
            finally
            {
                cancellation.Cancel();
            }
        }

        private static ConnectionException Broken(Exception cause) =>
            new ConnectionException(CloseReason.Timeout, $"connection timed out: {cause.GetBaseException().Message}", cause);

        private async Task ConnectAsync(ClientWebSocket socket, CancellationToken cancellation)
        {
            try
            {
#if NET
                // The credential would follow a redirect, and a proxy would take it off this machine.
                using var invoker = new HttpMessageInvoker(new SocketsHttpHandler { AllowAutoRedirect = false, UseProxy = !uri.IsLoopback });
                socket.Options.CollectHttpResponseDetails = true;
                await socket.ConnectAsync(uri, invoker, cancellation).ConfigureAwait(false);
#else
                if (uri.IsLoopback)
                {
                    socket.Options.Proxy = null;
                }
                await socket.ConnectAsync(uri, cancellation).ConfigureAwait(false);
#endif
            }
            catch (WebSocketException e)
            {
                for (Exception? cause = e; cause != null; cause = cause.InnerException)
                {
                    if (cause is AuthenticationException)
                    {
                        throw new ConnectionException(CloseReason.WrongKey, $"no trusted certificate from {uri.Host}: {e.GetBaseException().Message}", e);
                    }
                }
#if NET
                if (socket.HttpStatusCode is HttpStatusCode.Forbidden or HttpStatusCode.TooManyRequests)
                {
                    throw new ConnectionException(socket.HttpStatusCode == HttpStatusCode.Forbidden ? CloseReason.Denied : CloseReason.Full, null, e);
                }
#endif
                throw Broken(e);
            }
        }

        // Keeps the session's time while a task runs. Returns false if the session finishes first.
        private bool Await(Task task)
        {
            while (!task.IsCompleted && Task.WaitAny(new[] { task }, Transport.Session.TickMilliseconds) < 0)
            {
                lock (Session)
                {
                    Session.Tick(Clock.Now);
                    if (Session.Phase == Phase.Finished)
                    {
                        return false;
                    }
                }
            }
            task.GetAwaiter().GetResult();
            return true;
        }

        private void Write(ClientWebSocket socket, Task reading, CancellationToken cancellation)
        {
            var buffer = new byte[WebSocketSession.MaxPacket];
            try
            {
                for (int size = WaitForPacket(buffer); size > 0; size = WaitForPacket(buffer))
                {
                    if (!Await(socket.SendAsync(new ArraySegment<byte>(buffer, 0, size), WebSocketMessageType.Binary, true, cancellation)))
                    {
                        return;
                    }
                }

                // Only a socket that the server is closing is shut in good order. To the server, that means that the
                // player has left, where a broken socket is a timeout, which can be resumed.
                if (socket.State == WebSocketState.CloseReceived)
                {
                    Task shutdown = socket.CloseOutputAsync(socket.CloseStatus ?? WebSocketCloseStatus.Empty, null, cancellation);
                    Task.WaitAny(new[] { shutdown }, ShutdownMilliseconds, cancellation);
                }
            }
            catch (Exception e)
            {
                // The server's reason for shutting the socket may still be there to read.
                Await(reading);
                Abort(Broken(e));
            }
        }

        // Returns 0 once the session has finished.
        private int WaitForPacket(byte[] buffer)
        {
            lock (Session)
            {
                while (true)
                {
                    TimeSpan now = Clock.Now;
                    Session.Tick(now);
                    int size = Session.NextPacket(now, buffer);
                    if (size > 0 || Session.Phase == Phase.Finished)
                    {
                        return size;
                    }
                    Monitor.Wait(Session, Transport.Session.TickMilliseconds);
                }
            }
        }

        private async Task ReadAsync(ClientWebSocket socket, CancellationToken cancellation)
        {
            var buffer = new byte[WebSocketSession.MaxPacket + 1];
            int size = 0;
            try
            {
                while (true)
                {
                    while (!WantsPackets())
                    {
                        await Task.Delay(Transport.Session.TickMilliseconds, cancellation).ConfigureAwait(false);
                    }
                    ValueWebSocketReceiveResult result = await socket.ReceiveAsync(buffer.AsMemory(size), cancellation).ConfigureAwait(false);
                    if (result.MessageType == WebSocketMessageType.Close)
                    {
                        Abort(socket.CloseStatus is null or WebSocketCloseStatus.NormalClosure or WebSocketCloseStatus.Empty
                            ? new ConnectionException(CloseReason.Closed)
                            : new ConnectionException(CloseReason.Timeout, $"connection timed out: the socket closed with status {(int)socket.CloseStatus}"));
                        return;
                    }
                    size += result.Count;
                    if (result.EndOfMessage || size == buffer.Length)
                    {
                        Deliver(buffer, size, result.MessageType);
                        size = 0;
                    }
                }
            }
            catch (Exception e)
            {
                Abort(Broken(e));
            }
        }

        private bool WantsPackets()
        {
            lock (Session)
            {
                return Session.WantsPackets;
            }
        }

        private void Deliver(byte[] buffer, int size, WebSocketMessageType type)
        {
            lock (Session)
            {
                if (type != WebSocketMessageType.Binary || size > WebSocketSession.MaxPacket)
                {
                    Session.Reject(Clock.Now, new ProtocolException($"a packet is text, or over {WebSocketSession.MaxPacket} bytes"));
                }
                else
                {
                    Session.Receive(Clock.Now, buffer.AsSpan(0, size));
                }
                Monitor.Pulse(Session);
            }
        }
    }
}
