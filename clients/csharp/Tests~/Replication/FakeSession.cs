using System;
using System.Collections.Generic;
using System.Linq;
using Reckon.Transport;
using Reckon.Wire;

namespace Reckon.Tests.Replication
{
    /// <summary>A msgpack map, for a test to write.</summary>
    internal sealed class Map : Dictionary<string, object?>
    {
    }

    /// <summary>A client on virtual time, whose servers send only what a test gives them. Its first connection is admitted.</summary>
    internal sealed class FakeSession : IDisposable
    {
        public FakeSession(ClientOptions? options = null, string address = "game:1")
        {
            options ??= new ClientOptions();
            options.Dial = (to, settings) =>
            {
                Dialed.Add(new FakeConnection(to, settings));
                return Connection;
            };
            Client = new Client(address, options);
            Client.Closed += error => Ends.Add(error);
            Client.Warning += Warnings.Add;
            Connection.Arrivals.Enqueue(TransportEvent.Connected(Now));
        }

        public Client Client { get; }

        public TimeSpan Now { get; private set; }

        public List<FakeConnection> Dialed { get; } = new List<FakeConnection>();

        public FakeConnection Connection => Dialed[^1];

        public List<ConnectionException> Ends { get; } = new List<ConnectionException>();

        public List<string> Warnings { get; } = new List<string>();

        public static byte[] Encode(Message message, ReadOnlySpan<byte> body = default)
        {
            var data = new byte[Message.MaxHeader + body.Length];
            return data.AsSpan(0, message.Write(data, body)).ToArray();
        }

        public static byte[] Pack(object? value)
        {
            var writer = new MsgpackWriter();
            writer.Any(value);
            return writer.Written.ToArray();
        }

        public static Map Field(string name, FieldKind kind, params (string Key, object Value)[] settings) => new Map { ["name"] = name, ["type"] = Type(kind, settings) };

        public static Map Type(FieldKind kind, params (string Key, object Value)[] settings)
        {
            var type = new Map { ["kind"] = (int)kind };
            Array.ForEach(settings, setting => type[setting.Key] = setting.Value);
            return type;
        }

        /// <summary>Returns a schema with one type, "thing", which snaps.</summary>
        public static Map SchemaOf(params Map[] fields) =>
            new Map { ["types"] = new[] { new Map { ["smoothing"] = 2, ["layout"] = new Map { ["name"] = "thing", ["fields"] = fields } } } };

        public void Welcome(Map? schema = null, string secret = "s", int grace = 10)
        {
            schema ??= new Map();
            schema["format"] = 2;
            Receive(MessageKind.Welcome, new Map { ["epoch"] = 1, ["room"] = "hall", ["tickRate"] = 30, ["secret"] = secret, ["grace"] = grace, ["schema"] = schema });
        }

        public void Receive(MessageKind kind, object? body) => Receive(Encode(new Message { Kind = kind }, Pack(body)));

        public void Receive(byte[] message) => Arrive(TransportEvent.Message(Now, message));

        public void Admit() => Arrive(TransportEvent.Connected(Now));

        public void Close(CloseReason reason) => Arrive(TransportEvent.Closed(Now, new ConnectionException(reason)));

        public void Wait(int milliseconds)
        {
            Now += Durations.Milliseconds(milliseconds);
            Client.Update(Now);
        }

        /// <summary>Returns the body of the newest connection's hello.</summary>
        public Dictionary<object, object?> Hello() => (Dictionary<object, object?>)new MsgpackReader(Connection.Sent!.First().Data.AsMemory(2)).Any()!;

        public void Dispose() => Client.Dispose();

        private void Arrive(TransportEvent arrival)
        {
            Connection.Arrivals.Enqueue(arrival);
            Client.Update(Now);
        }
    }
}
