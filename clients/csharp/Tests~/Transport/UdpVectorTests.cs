using System;
using System.Collections.Generic;
using System.Linq;
using Reckon.Transport;

namespace Reckon.Tests.Transport
{
    /// <summary>The files udp-*.json of docs/vectors, and the closes of session.json.</summary>
    internal static class UdpVectorTests
    {
        private static readonly Json Handshakes = Json.Vectors("udp-handshake.json");
        private static readonly Json RecordVectors = Json.Vectors("udp-records.json");
        private static readonly Json Packets = Json.Vectors("udp-packets.json");

        static UdpVectorTests()
        {
            Sodium.Initialize();
        }

        [Test]
        public static void TheHandshakeGivesTheKeys()
        {
            Json vector = OurCipher(Handshakes["handshakes"]).Single();
            var sent = new SentDatagrams();
            var handshake = new Handshake(sent, Handshakes["clientPrivate"].AsBytes);
            handshake.Tick(TimeSpan.Zero);
            handshake.Receive(TimeSpan.Zero, vector["cookie"].AsBytes);
            Assert.SequenceEqual(new[] { vector["hello"].Text, vector["helloWithCookie"].Text }, sent.Select(d => Bytes.ToHex(d)));

            UdpWelcome welcome = handshake.Receive(TimeSpan.Zero, vector["welcome"].AsBytes)!;
            Assert.BytesEqual(Handshakes["staticPublic"].AsBytes, welcome.StaticKey);
            Assert.BytesEqual(vector["clientKey"].AsBytes, welcome.SendKey);
            Assert.BytesEqual(vector["serverKey"].AsBytes, welcome.ReceiveKey);
            Json terms = Handshakes["terms"];
            Assert.Equal((terms["id"].AsLong, terms["maxMessage"].AsInt, terms["time"].AsLong / 100), (welcome.ConnectionId, welcome.MaxMessage, welcome.ServerTime.Ticks));
        }

        [Test]
        public static void RepliesAreTakenOrIgnored()
        {
            var sent = new SentDatagrams();
            Handshake? handshake = null;
            foreach (Json reply in OurCipher(Handshakes["replies"]))
            {
                handshake ??= new Handshake(sent, Handshakes["clientPrivate"].AsBytes);
                sent.Clear();
                string result;
                try
                {
                    result = handshake.Receive(TimeSpan.Zero, reply["data"].AsBytes) != null ? "welcome" : sent.Count > 0 ? "cookie" : "ignored";
                }
                catch (ConnectionException e) when (e.Reason == CloseReason.Version)
                {
                    result = "version";
                }
                Assert.Equal(reply["result"].Text, result, reply["about"].Text);
                handshake = result == "welcome" ? null : handshake;
            }
        }

        [Test]
        public static void NoChangedReplyIsTakenForAWelcome()
        {
            byte[] welcome = OurCipher(Handshakes["handshakes"]).Single()["welcome"].AsBytes;
            var sent = new SentDatagrams();
            var handshake = new Handshake(sent, Handshakes["clientPrivate"].AsBytes);
            Fuzzer.Run(OurCipher(Handshakes["replies"]).Select(reply => reply["data"].AsBytes), data =>
            {
                sent.Clear();
                try
                {
                    Assert.True(handshake.Receive(TimeSpan.Zero, data) == null || data.SequenceEqual(welcome));
                }
                catch (ConnectionException e) when (e.Reason == CloseReason.Version)
                {
                    Assert.Equal((10, 0x83), (data.Length, (int)data[0]));
                }
            });
        }

        [Test]
        public static void KeysChange()
        {
            foreach (Json vector in OurCipher(RecordVectors["rekeys"]))
            {
                var keys = new RecordKeys(RecordVectors["key"].AsBytes);
                long number = 32768 * vector["times"].AsLong;
                keys.Advance(number);
                Assert.BytesEqual(vector["key"].AsBytes, keys.For(number));
            }
        }

        [Test]
        public static void RecordsAreSealed()
        {
            foreach (Json vector in OurCipher(RecordVectors["records"]).Where(record => record["fromClient"].AsBool))
            {
                var datagram = new byte[Records.MaxDatagram];
                int size = NewRecords().Seal(vector["number"].AsLong, vector["packet"].AsBytes, datagram);
                Assert.BytesEqual(vector["data"].AsBytes, datagram.AsSpan(0, size));
            }
        }

        [Test]
        public static void RecordsAreOpenedOnce()
        {
            Records records = NewRecords();
            foreach (Json vector in OurCipher(RecordVectors["arrivals"]))
            {
                Assert.Equal(vector["number"].AsLong, records.Open(vector["data"].AsBytes, new byte[Records.MaxDatagram], out _), vector["about"].Text);
            }
        }

        [Test]
        public static void NoChangedRecordOpens()
        {
            byte[][] examples = OurCipher(RecordVectors["arrivals"]).Select(vector => vector["data"].AsBytes).ToArray();
            Records records = NewRecords();
            var packet = new byte[Records.MaxDatagram];
            Fuzzer.Run(examples, data => Assert.True(
                records.Open(data, packet, out _) == 0 || examples.Any(example => example.SequenceEqual(data))
                    || OurCipher(RecordVectors["records"]).Any(record => record["data"].AsBytes.SequenceEqual(data))));
        }

        [Test]
        public static void PacketsAreReadAndTheirPartsWritten()
        {
            foreach (Json vector in All(Packets["packets"]))
            {
                string about = vector["about"].Text;
                var packet = Packet.Read(vector["data"].AsBytes);
                Assert.Equal((vector["ping"].AsBool, vector["wantsStamp"].AsBool), (packet.Has(PacketParts.Ping), packet.Has(PacketParts.WantsStamp)), about);
                Assert.Equal((!vector["stamp"].IsNull, vector["stamp"].AsLong * 1000), (packet.Has(PacketParts.Stamp), packet.Stamp.Ticks), about);
                Assert.Equal((!vector["state"].IsNull, !vector["signal"].IsNull), (packet.Has(PacketParts.State), packet.Has(PacketParts.Signal)), about);
                Assert.Equal(vector["signal"]["type"].AsInt, (int)packet.Signal, about);
                Assert.Equal(vector["state"].Text + vector["signal"]["body"].Text, Bytes.ToHex(packet.Body), about);

                var buffer = new byte[Records.MaxDatagram];
                var writer = new ByteWriter(buffer);
                Json ack = vector["ack"];
                Assert.Equal(
                    (ack["form"].AsInt, ack["largest"].AsInt, ack["delay"].AsInt, ack["run"].AsInt, ack["bitmap"].Text),
                    (packet.Ack.Form, packet.Ack.Largest, packet.Ack.DelayCode, packet.Ack.Run, Bytes.ToHex(packet.Ack.Bitmap)),
                    about);
                if (!ack.IsNull)
                {
                    packet.Ack.Write(ref writer);
                    Assert.BytesEqual(vector["data"].AsBytes.AsSpan(1, writer.Length), buffer.AsSpan(0, writer.Length), about);
                }

                var reader = new ByteReader(packet.Pieces);
                foreach (Json expected in vector["pieces"].Items)
                {
                    ReadOnlySpan<byte> start = reader.Unread;
                    var piece = Piece.Read(ref reader);
                    Assert.Equal(
                        (expected["lane"].AsInt, expected["level"].AsInt, expected["seq"].AsInt, expected["index"].AsInt, expected["count"].AsInt, expected["data"].Text),
                        (piece.Lane, piece.Level, piece.Sequence, piece.Index, piece.Count, Bytes.ToHex(piece.Data)),
                        about);
                    Assert.BytesEqual(start.Slice(0, start.Length - reader.Remaining), Scripted.Encode(piece), about);
                }
                reader.End();
            }
        }

        [Test]
        public static void MalformedPacketsEndTheConnection()
        {
            foreach (Json vector in All(Packets["malformed"]))
            {
                Assert.Throws<ProtocolException>(() => Packet.Read(vector["data"].AsBytes));
                var server = new Scripted();
                server.Send(vector["data"].AsBytes);
                Assert.Equal(CloseReason.Protocol, server.Events().Last().Error?.Reason, vector["about"].Text);
                Assert.Equal((byte)CloseReason.Protocol, Packet.Read(server.Received().Last()).Body[0], "the code of the close");
            }
        }

        [Test]
        public static void AcksCoverWhatIsNewsAndNothingThatWasNotTaken()
        {
            foreach (Json vector in All(Packets["acks"]))
            {
                var taken = vector["taken"].Items.SelectMany(range => Enumerable.Range(range[0].AsInt, range[1].AsInt - range[0].AsInt + 1)).ToHashSet();
                int heard = vector["heard"].AsInt, largest = taken.Max();
                var received = new ReceivedPackets();
                foreach (int number in taken.OrderBy(n => n))
                {
                    received.Take(TimeSpan.Zero, number, nextOwnNumber: number <= heard ? 1 : 2);
                }
                Ack ack = received.MakeAck(TimeSpan.Zero, heard: 1);
                Assert.Equal(largest & 0xffff, ack.Largest);
                for (int distance = 0; distance < Records.Window; distance++)
                {
                    bool covered = distance <= ack.Reach && ack.Covers(distance);
                    Assert.True(covered ? taken.Contains(largest - distance) : !taken.Contains(largest - distance) || largest - distance <= heard);
                }
                var writer = new ByteWriter(new byte[300]);
                ack.Write(ref writer);
                Assert.True(writer.Length < vector["data"].AsBytes.Length, "the ack is no longer than Go's");
            }
        }

        [Test]
        public static void DelaysAreRoundedDown()
        {
            foreach (Json vector in All(Packets["delays"]))
            {
                TimeSpan delay = Durations.Microseconds(vector["microseconds"].AsLong);
                Assert.Equal(vector["code"].AsInt, Ack.EncodeDelay(delay));
                Assert.True(new Ack(1, 0, vector["code"].AsInt, 0, default).Delay <= delay);
            }
        }

        [Test]
        public static void LanesHandOverMessages()
        {
            foreach (Json lane in All(Packets["lanes"]))
            {
                var server = new Scripted();
                foreach (Json step in lane["steps"].Items)
                {
                    server.Send(step["data"].AsBytes);
                    Assert.SequenceEqual(
                        step["messages"].Items.Select(message => (message["first"].AsInt, message["length"].AsInt)),
                        server.Events().Select(e => ((int)e.Data.Span[0], e.Data.Length)));
                }
            }
        }

        [Test]
        public static void ClosesAreRead()
        {
            foreach (Json vector in All(Json.Vectors("session.json")["closes"]))
            {
                ConnectionException error = CloseBody.Read(vector["data"].AsBytes);
                Assert.Equal(Enum.Parse<CloseReason>(vector["reason"].Text, ignoreCase: true), error.Reason);
                Assert.Equal(vector["text"].Text.Length > 0 ? vector["text"].Text : ConnectionException.Describe(error.Reason), error.Message);
            }
        }

        /// <summary>A session lives on from one input to the next, until one ends it, so that inputs meet earlier pieces.</summary>
        [Test]
        public static void NoPacketBreaksASession()
        {
            IEnumerable<Json> vectors = Packets["packets"].Items.Concat(Packets["acks"].Items).Concat(Packets["lanes"].Items.SelectMany(lane => lane["steps"].Items));
            var server = new Scripted();
            Fuzzer.Run(vectors.Select(vector => vector["data"].AsBytes), data =>
            {
                Packet.Read(data);
                if (server.Session.Phase == Phase.Finished)
                {
                    server = new Scripted();
                }
                server.Session.Send(server.Now, data, new Delivery((DeliveryMode)(data.Length % 5)));
                server.Send(data);
                server.Advance(data.Length % 50);
                server.Events();
                server.Received();
            }, rounds: 5000);
        }

        private static IReadOnlyList<Json> All(Json list)
        {
            Assert.True(list.Items.Count > 0, "there are vectors");
            return list.Items;
        }

        private static Json[] OurCipher(Json list)
        {
            Json[] ours = list.Items.Where(vector => vector["cipher"].AsInt == 1).ToArray();
            Assert.True(ours.Length > 0, "there are vectors");
            return ours;
        }

        private static Records NewRecords() => new Records(new UdpWelcome
        {
            SendKey = RecordVectors["key"].AsBytes,
            ReceiveKey = RecordVectors["key"].AsBytes,
            ConnectionId = (uint)RecordVectors["id"].AsLong,
        });
    }
}
