package wire

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// SendPipe passes one end of a pipe, after a [Hello] that announced it.
func SendPipe(stream *net.UnixConn, end *os.File) error {
	_, _, err := stream.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(end.Fd())), nil)
	return err
}

// ReceivePipe takes what [SendPipe] passed. The file honours deadlines.
func ReceivePipe(stream net.Conn) (*os.File, error) {
	errNoPipe := errors.New("no pipe came")
	local, ok := stream.(*net.UnixConn)
	if !ok {
		return nil, errNoPipe
	}
	// Room for one descriptor and no padding, so the kernel drops any others.
	control := make([]byte, syscall.CmsgLen(4))
	_, n, _, _, err := local.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(control[:n])
	if err != nil || len(messages) != 1 {
		return nil, errNoPipe
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err != nil || len(fds) != 1 {
		return nil, errNoPipe
	}
	var stat syscall.Stat_t
	if syscall.Fstat(fds[0], &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFIFO || syscall.SetNonblock(fds[0], true) != nil {
		syscall.Close(fds[0])
		return nil, errNoPipe
	}
	return os.NewFile(uintptr(fds[0]), "sandbox"), nil
}
