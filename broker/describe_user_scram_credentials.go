package broker

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"millrace/coordinator/access"
	"millrace/coordinator/metadata"
)

var errRepeatedUser = metadata.Errorf(kerr.DuplicateResource, "the request names this user more than once")

func handleDescribeUserSCRAMCredentials(c *call, req *kmsg.DescribeUserSCRAMCredentialsRequest) {
	image, resp := c.image(), kmsg.NewPtrDescribeUserSCRAMCredentialsResponse()
	denial := c.forbid(kmsg.ACLOperationDescribe, access.Cluster)
	if resp.ErrorCode, resp.ErrorMessage = denial.Wire(); denial == nil && len(req.Users) == 0 {
		for u := range image.Users() {
			resp.Results = append(resp.Results, describedUser(u))
		}
	}
	place := map[string]int{}
	for _, u := range req.Users {
		switch i, seen := place[u.Name]; {
		case denial != nil:
			resp.Results = append(resp.Results, undescribedUser("", denial)) // Kafka leaves the name out.
		case seen:
			resp.Results[i] = undescribedUser(u.Name, errRepeatedUser)
		default:
			place[u.Name] = len(resp.Results)
			resp.Results = append(resp.Results, describedUser(image.User(u.Name)))
		}
	}
	c.respond(resp)
}

func describedUser(u metadata.User) kmsg.DescribeUserSCRAMCredentialsResponseResult {
	if len(u.Logins) == 0 {
		return undescribedUser(u.Name, metadata.Errorf(kerr.ResourceNotFound, "user %.80q has no credential", u.Name))
	}
	out := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: u.Name}
	for _, l := range u.Logins {
		out.CredentialInfos = append(out.CredentialInfos, kmsg.DescribeUserSCRAMCredentialsResponseResultCredentialInfo{
			Mechanism: int8(l.Mechanism), Iterations: l.Credential.Iterations,
		})
	}
	return out
}

func undescribedUser(name string, why *metadata.Error) kmsg.DescribeUserSCRAMCredentialsResponseResult {
	out := kmsg.DescribeUserSCRAMCredentialsResponseResult{User: name}
	out.ErrorCode, out.ErrorMessage = why.Wire()
	return out
}
