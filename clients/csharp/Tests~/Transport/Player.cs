using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Text;
using System.Threading;
using Reckon.Transport;

namespace Reckon.Tests.Transport
{
    /// <summary>A game that talks to the echo server of transport_server_test.go, on real or virtual time.</summary>
    internal sealed class Player : IDisposable
    {
        public static readonly Delivery Sink = new Delivery(DeliveryMode.ReliableOrdered, 30);

        private static readonly Delivery Commands = new Delivery(DeliveryMode.ReliableOrdered, 31);
        private static readonly TimeSpan Patience = TimeSpan.FromSeconds(120);

        private readonly Queue<string> answers = new Queue<string>();

        public Player(IConnection connection)
        {
            Connection = connection;
        }

        public IConnection Connection { get; }

        public TimeSpan Now => (Connection as SimulatedLink)?.Now ?? Clock.Now;

        public bool IsConnected { get; private set; }

        public ConnectionException? Error { get; private set; }

        public List<(Delivery Delivery, byte[] Data, TimeSpan Time)> Messages { get; } = new List<(Delivery, byte[], TimeSpan)>();

        public List<(long Sequence, int Size, TimeSpan Time)> States { get; } = new List<(long, int, TimeSpan)>();

        public static DialOptions WithPassword(string password = "sesame") => new DialOptions { Credential = Encoding.UTF8.GetBytes(password) };

        public static Player Dial(string address, DialOptions? options = null) =>
            new Player(Reckon.Transport.Connection.Dial(address, options ?? WithPassword()));

        /// <summary>Makes a message of at least four bytes, from which its number can be read and all else checked.</summary>
        public static byte[] Numbered(int number, int size)
        {
            var data = new byte[size];
            new Random(number).NextBytes(data);
            BitConverter.GetBytes(number).CopyTo(data, 0);
            return data;
        }

        public Player Join()
        {
            Until(() => IsConnected, "admission");
            return this;
        }

        public void Send(ReadOnlySpan<byte> data, Delivery delivery = default) => Assert.Equal(SendResult.Queued, Connection.Send(data, delivery));

        public void Tell(string command) => Send(Encoding.UTF8.GetBytes(command), Commands);

        public string Ask(string command)
        {
            Tell(command);
            Until(() => answers.Count > 0, $"the answer to {command}");
            return answers.Dequeue();
        }

        public int AskNumber(string command) => int.Parse(Ask(command), CultureInfo.InvariantCulture);

        /// <summary>Lets time pass with no call of the connection, as while a level loads.</summary>
        public void Stall(int milliseconds)
        {
            if (Connection is SimulatedLink link)
            {
                link.Advance(milliseconds);
            }
            else
            {
                Thread.Sleep(milliseconds);
            }
        }

        public void Frame(int milliseconds = 10)
        {
            Connection.Flush();
            Stall(milliseconds);
            while (Connection.TryReceive(out TransportEvent e))
            {
                Assert.True(Error == null, "Closed is the last event");
                Assert.True(IsConnected != (e.Kind == TransportEventKind.Connected) || e.Kind == TransportEventKind.Closed, "Connected is the first event");
                IsConnected |= e.Kind == TransportEventKind.Connected;
                Error = e.Error;
                if (e.Kind == TransportEventKind.State)
                {
                    Assert.True(e.Data.ToArray().All(b => b == 's'), "state is intact");
                    States.Add((e.Sequence, e.Data.Length, e.Time));
                }
                else if (e.Kind == TransportEventKind.Message && e.Delivery.Channel == Commands.Channel)
                {
                    answers.Enqueue(Encoding.UTF8.GetString(e.Data.Span));
                }
                else if (e.Kind == TransportEventKind.Message)
                {
                    Messages.Add((e.Delivery, e.Data.ToArray(), e.Time));
                }
            }
        }

        /// <summary>Plays frames until a condition holds. The connection must not end before that.</summary>
        public void Until(Func<bool> condition, string what)
        {
            for (TimeSpan start = Now; !condition(); Frame())
            {
                if (Error != null || Now - start > Patience)
                {
                    throw new AssertionException($"gave up waiting for {what}", Error);
                }
            }
        }

        public void Play(int milliseconds)
        {
            TimeSpan end = Now + TimeSpan.FromMilliseconds(milliseconds);
            Until(() => Now >= end, "time to pass");
        }

        public ConnectionException Ends(CloseReason reason)
        {
            Until(() => Error != null, "the end");
            Assert.Equal(reason, Error!.Reason, $"the reason of \"{Error.Message}\"");
            Assert.Equal(SendResult.Closed, Connection.Send(new byte[1]));
            return Error;
        }

        public void Dispose() => Connection.Dispose();
    }
}
