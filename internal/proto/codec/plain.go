package codec

// PlainMsgpack returns a msgpack value in the form of Layout.Value, or nil if it is malformed.
func PlainMsgpack(data []byte) any {
	return (&Type{Kind: KindMsgpack}).plain(&value{text: string(data)})
}
